# Tune here. These games are in no other built-in spec, in no shipped comparison, and not in pretraining.
games: [Berzerk, Tutankham, WizardOfWor, YarsRevenge]
sessions: [Berzerk, Tutankham, WizardOfWor, YarsRevenge, Berzerk]
