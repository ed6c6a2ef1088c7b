import sys

# grafana-foundation-sdk needs Python 3.11.
collect_ignore = ["test_generated_json.py"] if sys.version_info < (3, 11) else []
