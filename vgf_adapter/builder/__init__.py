"""The IR to Model Explorer's graphs and overlays, as plain data. Every quirk of the host lives here."""
