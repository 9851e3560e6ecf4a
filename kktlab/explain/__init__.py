"""What a verdict means: the conditions by name, and likely causes. Nothing here decides one."""
