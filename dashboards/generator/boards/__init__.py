"""The Grafana dashboards. Only this package needs grafana-foundation-sdk."""

import warnings

# Older Grafana releases read only the classic schema, which the SDK has begun to discourage.
warnings.filterwarnings("ignore", "Prefer using dashboardv2", DeprecationWarning)
