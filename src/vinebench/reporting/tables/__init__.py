"""The tables that the command line, the dashboard and the report show."""
