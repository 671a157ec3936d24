"""How a monitor's commits, facts and health are stored."""
