"""What decides a monitor's status and messages: pure functions, with no store or clock."""
