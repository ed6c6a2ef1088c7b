"""Books a long log a block at a time, with the result that the ledger gets row by row.

The rules and the counting are the ledger's own functions. Only what carries over from row to row
is worked out here, with numpy; the tests hold both ways to the same report.
"""
