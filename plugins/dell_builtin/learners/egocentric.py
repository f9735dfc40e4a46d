"""The one-layer policy, given the screen as seen from the player."""

from dellcli.rl import EgocentricView, PpoLearner


class EgocentricPpo(PpoLearner):
    view = EgocentricView()
