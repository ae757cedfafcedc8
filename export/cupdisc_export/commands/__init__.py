"""The subcommands that this package adds to `cupdisc`."""
