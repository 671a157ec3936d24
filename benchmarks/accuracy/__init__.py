"""How close the projected error comes to the realised one, beside NannyML's DLE."""
