"""The search for evidence that holds in exact arithmetic."""
