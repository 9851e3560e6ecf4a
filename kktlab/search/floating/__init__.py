"""The search for evidence. It may do anything: `certify` checks whatever it finds."""
