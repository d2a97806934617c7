"""The aiekit command, one module per subcommand."""
