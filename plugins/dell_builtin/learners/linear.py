"""PPO on one layer over a frozen encoder."""

from itertools import pairwise

import torch
from torch import Tensor

from dell_builtin.learners.head import PARTS, Head
from dell_builtin.learners.player import Player
from dell_builtin.learners.ppo import Ppo, holding
from dell_builtin.learners.trials import trial_leads
from dell_builtin.options import LinearOptions
from dellcli import DellError
from dellcli.interfaces import Actor, Encoder, Learner, LearnRequest, Stream, Tensors

WARM_UP = 128  # decisions in each environment, and at most a quarter of the budget
CHANGE_ACTION = 0.3
NORM = 8.0
LIMIT = 8.0  # in deviations
CANDIDATES = 3  # stored policies that get a trial
CLEAR_LEAD = 2.0  # in standard errors: trials are short, so a smaller lead is mostly luck
FIRST_BLEND = 0.5
SLIPS = 0.01  # the share of random decisions in play, lest a policy that never fires wait for ever


class LinearPpo(Learner):
    """The policy reads the encoder's output and its change since the last decision."""

    def __init__(self, options: LinearOptions, encoder: Encoder | None, device: str = "cpu") -> None:
        if encoder is None:
            raise DellError("This learner needs an encoder. Name one with --encoder.")
        super().__init__(options, encoder, device)
        self.frozen = encoder

    def fit_view(self, encoded: Tensor, actions: Tensor) -> Tensors:
        """What `view` needs to know of a game, from a warm-up: (T, N, ...) and the (T, N) actions before each."""
        return {}

    def prepare(self, fitted: Tensors, encoded: Tensor) -> Tensor:
        """Work on one frame alone. It is done once, though `view` sees each frame twice."""
        return encoded

    def view(self, fitted: Tensors, now: Tensor, before: Tensor) -> Tensor:
        """The policy's inputs, (N, inputs), from two prepared frames."""
        return torch.cat([now.flatten(1), (now - before).flatten(1)], 1)

    def learn(self, request: LearnRequest) -> Tensors:
        player = Player(request, self.options)
        fitted = self._warm_up(player, request.actions)
        observe, tasks = self._observer(fitted), list(request.known)[:CANDIDATES]
        head = Head(len(fitted["mean"]), request.actions, [request.known[task] for task in tasks]).to(self.device)
        if request.initial:
            head.start_from(request.initial)
        if tasks:
            leads = trial_leads(head, observe, player)
            winners = [int(leads.argmax())] if leads.max() > CLEAR_LEAD else []
            head.blend.data[winners] = FIRST_BLEND
            started_from = [tasks[winner] for winner in winners]
            request.progress({"tried": tasks, "trial_leads": leads.tolist(), "started_from": started_from})
        Ppo(head, head.optimiser(self.options.lr), observe, self.options).train(player, request.progress)
        return _stored(fitted | head.stored())

    def actor(self, policy: Tensors, seed: int) -> Actor:
        policy = {name: tensor.float().to(self.device) for name, tensor in policy.items()}
        observe, parts, slips = self._observer(policy), PARTS.T.to(self.device), SLIPS * policy["mask"].softmax(0)

        def logits(frames: Tensor, reset: Tensor) -> Tensor:
            learned = observe(frames, reset) @ policy["weight"].T @ parts + policy["bias"]
            return ((learned / self.options.temperature + policy["mask"]).softmax(1) + slips + 1e-30).log()

        return holding(logits, self.options.repeat, seed)

    @torch.no_grad()
    def blank(self, seed: int) -> Tensors:
        encoded = self._encoder()(torch.zeros(2, 84, 84, dtype=torch.uint8), torch.ones(2, dtype=torch.bool))
        fitted = self._fit(torch.stack([encoded, encoded]), torch.zeros(2, 2, dtype=torch.long))
        return _stored(fitted | Head(len(fitted["mean"]), tuple(range(18))).stored())

    def _encoder(self) -> Stream:
        if self.options.input == "embedding":
            return lambda frames, reset: self.frozen.embed(frames.to(self.device))
        stream = self.frozen.stream()
        return lambda frames, reset: stream(frames.to(self.device), reset.to(self.device))

    @torch.no_grad()
    def _warm_up(self, player: Player, choices: tuple[int, ...]) -> Tensors:
        """Random play, with actions held for a while, shows the scale of things in this game."""
        encode, options = self._encoder(), torch.tensor(choices)
        actions, encoded, taken = torch.zeros(len(player.frames), dtype=torch.long), [], []
        for step in range(max(min(WARM_UP, player.decisions_left // 4), 2)):
            fresh = options[torch.randint(len(options), actions.shape)]
            actions = torch.where(torch.rand(actions.shape) < (CHANGE_ACTION if step else 1), fresh, actions)
            player.step(actions)
            encoded.append(encode(player.frames, player.reset | (step == 0)))
            taken.append(actions)
        return self._fit(torch.stack(encoded), torch.stack(taken))

    def _fit(self, encoded: Tensor, actions: Tensor) -> Tensors:
        # Rounded now, so that training sees what will be stored.
        fitted = {name: tensor.half().float() for name, tensor in self.fit_view(encoded, actions).items()}
        prepared = (self.prepare(fitted, each) for each in encoded)
        inputs = torch.cat([self.view(fitted, now, before) for before, now in pairwise(prepared)])
        deviation = inputs.std(0)
        scale = deviation + deviation.mean() + 1e-3  # what hardly varies is not blown up into noise
        return fitted | {"mean": inputs.mean(0).half().float(), "scale": scale.half().float()}

    def _observer(self, fitted: Tensors) -> Stream:
        encode = self._encoder()
        before: Tensor | None = None

        def observe(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal before
            now = self.prepare(fitted, encode(frames, reset))
            if before is None:
                before = now
            elif reset.any():
                before = torch.where(reset.to(now.device).view(-1, *[1] * (now.dim() - 1)), now, before)
            inputs, before = self.view(fitted, now, before), now
            inputs = ((inputs - fitted["mean"]) / fitted["scale"]).clamp(-LIMIT, LIMIT)
            return inputs * (NORM / (inputs.norm(dim=1, keepdim=True) + 1e-3))

        return observe


def _stored(tensors: Tensors) -> Tensors:
    policy = {name: tensor.detach().half().cpu() for name, tensor in tensors.items()}
    if not all(tensor.isfinite().all() for tensor in policy.values()):
        raise DellError("The policy's weights are too large to store. Try a lower learner.lr.")
    return policy
