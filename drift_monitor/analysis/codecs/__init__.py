"""How baselines, summaries and assessments are stored, key by key."""
