"""The `tilewave` command. Each subcommand is a module that imports what is heavy only when it runs."""
