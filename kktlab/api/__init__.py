"""The public calls, `Problem`, `Certificate` and the registries."""
