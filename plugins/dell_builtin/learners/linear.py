"""PPO on one layer over a frozen encoder."""

import torch
from torch import Tensor

from dell_builtin.learners.head import PARTS, Head
from dell_builtin.learners.player import Player
from dell_builtin.learners.ppo import Ppo, holding
from dell_builtin.options import LinearOptions
from dellcli import DellError
from dellcli.interfaces import Actor, Encoder, Learner, LearnRequest, Stream, Tensors

WARM_UP = 128  # decisions in each environment, and at most a quarter of the budget
CHANGE_ACTION = 0.3
NORM = 8.0
LIMIT = 8.0  # in deviations
BIAS_LR = 10.0
VALUE_LR = 1.0
BLEND_LR = 10.0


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

    def view(self, fitted: Tensors, now: Tensor, before: Tensor) -> Tensor:
        """The policy's inputs, (N, inputs)."""
        return torch.cat([now.flatten(1), (now - before).flatten(1)], 1)

    def learn(self, request: LearnRequest) -> Tensors:
        player = Player(request, self.options.repeat)
        fitted = self._warm_up(player, request.actions)
        head = self._head(len(fitted["mean"]), request).to(self.device)
        lr = self.options.lr
        groups: list[dict] = [
            {"params": [head.weight]},
            {"params": [head.value], "lr": VALUE_LR * lr},
            {"params": [head.bias, head.part_bias, head.value_bias], "lr": BIAS_LR * lr},
            {"params": [head.blend], "lr": BLEND_LR * lr},
        ]
        Ppo(head, torch.optim.Adam(groups, lr, fused=True), self._observer(fitted), self.options).train(
            player, request.progress
        )
        policy = {name: tensor.half().cpu() for name, tensor in (fitted | head.stored()).items()}
        if not all(tensor.isfinite().all() for tensor in policy.values()):
            raise DellError("The policy's weights are too large to store. Try a lower learner.lr.")
        return policy

    def actor(self, policy: Tensors, seed: int) -> Actor:
        policy = {name: tensor.float().to(self.device) for name, tensor in policy.items()}
        observe, weight = self._observer(policy), policy["weight"].T
        parts, bias = PARTS.T.to(self.device), policy["bias"] + policy["mask"]
        return holding(lambda frames, reset: observe(frames, reset) @ weight @ parts + bias, self.options.repeat, seed)

    @torch.no_grad()
    def blank(self, seed: int) -> Tensors:
        frames = torch.zeros(2, 84, 84, dtype=torch.uint8)
        encoded = self._encoder()(frames, torch.ones(2, dtype=torch.bool)).expand(2, *[-1] * 1, *self._shape())
        fitted = self._fit(encoded, torch.zeros(2, 2, dtype=torch.long))
        head = Head(len(fitted["mean"]), tuple(range(18)), torch.zeros(0), torch.zeros(0))
        return {name: tensor.half().cpu() for name, tensor in (fitted | head.stored()).items()}

    def _shape(self) -> tuple[int, ...]:
        return (self.frozen.embedding_size,) if self.options.input == "embedding" else self.frozen.feature_shape

    def _head(self, inputs: int, request: LearnRequest) -> Head:
        known = [policy["weight"].float() for policy in request.known.values()]
        stacked = torch.stack(known) if known else torch.zeros(0)
        head = Head(inputs, request.actions, stacked, torch.full((len(known),), 1 / max(len(known), 1)))
        if request.initial:
            head.weight.data.copy_(request.initial["weight"])
            head.bias.data.copy_(request.initial["bias"])
        return head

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
        inputs = self.view(fitted, encoded[1:].flatten(0, 1), encoded[:-1].flatten(0, 1))
        deviation = inputs.std(0)
        scale = deviation + deviation.mean() + 1e-3  # what hardly varies is not blown up into noise
        return fitted | {"mean": inputs.mean(0).half().float(), "scale": scale.half().float()}

    def _observer(self, fitted: Tensors) -> Stream:
        encode, before = self._encoder(), torch.zeros(())

        def observe(frames: Tensor, reset: Tensor) -> Tensor:
            nonlocal before
            now = encode(frames, reset)
            if reset.any():
                before = torch.where(reset.to(now.device).view(-1, *[1] * (now.dim() - 1)), now, before)
            inputs, before = self.view(fitted, now, before), now
            inputs = ((inputs - fitted["mean"]) / fitted["scale"]).clamp(-LIMIT, LIMIT)
            return inputs * (NORM / (inputs.norm(dim=1, keepdim=True) + 1e-3))

        return observe
