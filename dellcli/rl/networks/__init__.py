"""Networks of action values: how each codes its inputs, its layers and its stored form."""
