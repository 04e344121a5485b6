"""The search for the training window most like a new one."""
