"""PPO on the Nature CNN (Mnih et al., 2015), from a stack of four frames."""

import torch
from torch import Tensor, nn

from dell_builtin.networks.nature import FEATURES, nature_layers
from dellcli.interfaces import Actor, Learner, LearnRequest, Tensors
from dellcli.rl import Ppo, Rollout, action_mask, sampling_actor, stacking


class NatureCnn(nn.Module):
    mask: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.body = nature_layers()
        self.policy = nn.Linear(FEATURES, 18)
        self.value = nn.Linear(FEATURES, 1)
        self.register_buffer("mask", torch.zeros(18))

    def forward(self, stacks: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(stacks.contiguous(memory_format=torch.channels_last) / 255)
        return self.policy(hidden) + self.mask, self.value(hidden)[:, 0]

    def stored(self) -> Tensors:
        return {name: tensor.half().cpu().contiguous() for name, tensor in self.state_dict().items()}


class EndToEndPpo(Learner):
    heavy = True

    def blank(self, seed: int) -> Tensors:
        network, generator = NatureCnn(), torch.Generator().manual_seed(seed)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                gain = 0.01 if layer is network.policy else 1 if layer is network.value else 2**0.5
                nn.init.orthogonal_(layer.weight, gain, generator)
                nn.init.zeros_(layer.get_parameter("bias"))
        return network.stored()

    def learn(self, request: LearnRequest) -> Tensors:
        network = self._network((request.initial or self.blank(request.seed)) | {"mask": action_mask(request.actions)})
        optimiser = torch.optim.Adam(network.parameters(), self.options.lr, eps=1e-5)
        ppo = Ppo(network, optimiser, stacking(self.device), self.options)
        request.expose(network.stored, self.actor)
        ppo.train(Rollout(request, self.options), request.progress)
        return network.stored()

    def actor(self, policy: Tensors, seed: int) -> Actor:
        network, observe = self._network(policy), stacking(self.device)
        return sampling_actor(lambda frames, reset: network(observe(frames, reset))[0], self.options.repeat, seed)

    def _network(self, policy: Tensors) -> NatureCnn:
        network = NatureCnn()
        network.load_state_dict(policy)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
