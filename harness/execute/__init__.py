"""Plan to remains: environments, fork servers and their pool. With `worker`, the only OS-specific Python."""
