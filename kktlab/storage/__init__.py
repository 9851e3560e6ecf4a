"""Certificate files. docs/certificate-files.md describes the format."""
