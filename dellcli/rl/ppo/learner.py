"""PPO on one layer over a frozen encoder."""

from torch import Tensor

from dellcli.errors import DellError
from dellcli.interfaces import Actor, Encoder, Explainer, Learner, LearnRequest, Stream, Tensors
from dellcli.rl.actions import FACTORS, sampling_actor
from dellcli.rl.inputs.forms import standardising, with_scale
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.inputs.views import ChangeView, View
from dellcli.rl.options import PpoLearnerOptions
from dellcli.rl.policy import load_policy, store_policy
from dellcli.rl.ppo.algorithm import Batch, Ppo
from dellcli.rl.ppo.heads import LinearHead
from dellcli.rl.ppo.transfer import trial_leads
from dellcli.rl.rollout import Rollout, blank_play

WARM_UP = 128  # decisions in each environment
NORM = 8.0
CANDIDATES = 3  # stored policies that get a trial
CLEAR_LEAD = 2.0  # in standard errors: trials are short, so a smaller lead is mostly luck
FIRST_BLEND = 0.5
PLAY_EPSILON = 0.01  # the share of random decisions in play, lest a policy that never fires wait for ever


class PpoLearner(Learner):
    """The learner `ppo`, which trains one layer.

    Subclass this to set `view` or to override `extra_loss`.
    """

    view: View = ChangeView()

    def __init__(self, options: PpoLearnerOptions, encoder: Encoder | None, device: str = "cpu") -> None:
        if encoder is None:
            raise DellError("This learner needs an encoder. Name one with --encoder.")
        super().__init__(options, encoder, device)
        self.perception = Perception(encoder, self.view, embedding=options.input == "embedding")
        self.full_screen = self.perception.full_screen

    def extra_loss(self, batch: Batch, logits: Tensor, values: Tensor) -> Tensor | float:
        """A term to add to PPO's loss on each minibatch."""
        return 0.0

    def learn(self, request: LearnRequest) -> Tensors:
        rollout = Rollout(request, self.options)
        fitted = with_scale(*self.perception.fit(rollout.warm_up(WARM_UP), request.initial))
        observe, tasks = self._observer(fitted), list(request.known)[:CANDIDATES]
        head = LinearHead(len(fitted["mean"]), request.actions, [request.known[task] for task in tasks]).to(self.device)
        if request.initial:
            head.start_from(request.initial)
        if tasks:
            leads = trial_leads(head, observe, rollout)
            winners = [int(leads.argmax())] if leads.max() > CLEAR_LEAD else []
            head.blend.data[winners] = FIRST_BLEND
            started_from = [tasks[winner] for winner in winners]
            request.progress({"tried": tasks, "trial_leads": leads.tolist(), "started_from": started_from})
        ppo = Ppo(head, head.optimiser(self.options.lr), observe, self.options, self.extra_loss)
        if type(self).actor is PpoLearner.actor:  # another may read more than this gives
            request.expose(lambda: store_policy(fitted | head.stored()), self.actor)
        ppo.train(rollout, request.progress)
        return store_policy(fitted | head.stored())

    def actor(self, policy: Tensors, seed: int) -> Actor:
        policy = load_policy(policy, self.device)
        observe = self._observer(policy)
        factors = FACTORS.T.to(self.device)
        floor = PLAY_EPSILON * policy["mask"].softmax(0)

        def logits(frames: Tensor, reset: Tensor) -> Tensor:
            learned = observe(frames, reset) @ policy["weight"].T @ factors + policy["bias"]
            return ((learned / self.options.temperature + policy["mask"]).softmax(1) + floor + 1e-30).log()

        return sampling_actor(logits, self.options.repeat, seed)

    def blank(self, seed: int) -> Tensors:
        fitted = with_scale(*self.perception.fit(blank_play()))
        return store_policy(fitted | LinearHead(len(fitted["mean"]), tuple(range(18))).stored())

    def explain(self, policy: Tensors) -> Explainer | None:
        return self.perception.explain(policy)

    def _observer(self, fitted: Tensors) -> Stream:
        stream = standardising(self.perception.stream(fitted), fitted)

        def observe(frames: Tensor, reset: Tensor) -> Tensor:
            inputs = stream(frames, reset)
            return inputs * (NORM / (inputs.norm(dim=1, keepdim=True) + 1e-3))

        return observe
