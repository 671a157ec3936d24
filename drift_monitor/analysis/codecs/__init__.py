"""How baselines, noise models, summaries and assessments are stored.

Every stored key is spelt out here, so renaming a field changes no file. To change what is stored,
append a migration to its ``Format``. Monitors keep the ids that are hashed from these keys, so the
same content must go on giving the same id.
"""
