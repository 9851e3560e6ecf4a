"""The search for evidence. It is not trusted: whatever it finds goes to `certify`."""
