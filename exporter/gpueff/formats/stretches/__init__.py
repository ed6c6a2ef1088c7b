"""Reads the regular stretches of a long table, pmon log or run of screens in bulk.

Whole rounds that are like the ones before and after them can be taken out of a log, and its reader
makes the same of the rest. So the reader gets both ends of each stretch and all that is irregular,
and decides what they mean. The rounds in between become a Block that is like the first of them.
"""
