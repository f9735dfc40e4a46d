"""What a network plugin implements."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from dellcli.interfaces import Encoder, Tensors
from dellcli.rl.inputs.perception import Perception
from dellcli.rl.inputs.views import View
from dellcli.rl.networks import coding
from dellcli.rl.networks.sparse import SparseCodes, centred_product
from dellcli.rl.networks.units import HiddenLayer
from dellcli.rl.player.coding import Coder
from dellcli.rl.player.player import Values
from dellcli.rl.player.policy import LOOK_AHEAD, MEAN, NETWORK, Coding, Policy
from dellcli.rl.policy import as_arrays, moved

NORM = 8.0  # of an average input, once it is standardised


class Network(nn.Module):
    """The base of a network for `ReplayLearner`. Its inputs are codes, which take a byte each.

    Codes -> action values. Implement `build` and `action_values`.

    `inputs` is the number of codes, `hidden` is the learner's option of that name, and `mask` is that of
    `action_mask`. `lesson` counts the lessons that a shared network had before this one, so that it can grow. If its
    perception looks ahead, the codes end with `look_ahead` for each direction, and `state_inputs` come before those.

    A `heavy` network may be moved to a GPU once it is built. Its `mask` and what `forward` gives stay on the processor.
    """

    version: ClassVar[int] = 1  # raise it when the weights that were stored would mean something else
    output_layers: ClassVar[tuple[str, ...]] = ("head",)  # their names, for strategies that treat them apart
    sparse_layers: ClassVar[tuple[str, ...]] = ()  # its own parameters that read inputs which are seldom in use
    unpacking: ClassVar[tuple[str, ...]] = (MEAN, LOOK_AHEAD)  # the tensors of a game that `unpack` may read
    fast_pass: ClassVar[Any] = None  # makes `Values` from the arrays of a stored policy. It is not inherited
    heavy: ClassVar[bool] = False  # if so, it runs on the run's device, and torch gets all the threads
    lr_scale: ClassVar[float] = 1.0  # of the learner's learning rate

    centre: Tensor
    mask: Tensor
    device = torch.device("cpu")  # until `move_to`
    # A shared network is told these before each lesson, so that a strategy can choose what to start from.
    task: int  # the agent's number for the game. A new game gets the next one
    alike: int | None  # an earlier task that the mapper takes a new game for, if any

    def __init__(
        self, inputs: int, hidden: int, mask: Tensor, options: Any = None, lesson: int = 0, look_ahead: int = 0
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.hidden = hidden
        self.options = options
        self.lesson = lesson
        self.look_ahead = look_ahead
        self.state_inputs = inputs - coding.DIRECTIONS * look_ahead
        self.gain = 1.0
        self.register_buffer("centre", torch.zeros(inputs), persistent=False)
        self.register_buffer("mask", mask, persistent=False)
        self.suit_actions()
        self.build()

    def build(self) -> None:
        """Make the layers."""
        raise NotImplementedError

    def suit_actions(self) -> None:
        """Override this to derive something from `mask`. It is called whenever that is set, and so before `build`."""

    def action_values(self, codes: Any) -> Tensor:
        """float32 (N, heads, 18). The heads are trained alike, and their mean plays. One is enough."""
        raise NotImplementedError

    def hidden_layers(self) -> list[HiddenLayer]:
        """For methods that recycle units or join columns. The last one's units count as the features."""
        return []

    def hidden_matrices(self) -> Tensors:
        """The weights of all but its output layers, without their biases and norms."""
        return {
            name: weight
            for name, weight in self.named_parameters()
            if weight.dim() > 1 and not set(name.split(".")) & set(self.output_layers)
        }

    def forward(self, codes: Any) -> Tensor:
        """(N, heads, 18). An action that the game does not use is far below the rest."""
        return self.action_values(self.placed(codes)).cpu() + self.mask

    def standardised(self, codes: Any) -> Tensor:
        """float32 (N, inputs), centred and scaled for this game."""
        return (codes.float() - self.centre) * self.gain

    def project(self, codes: Any, weight: Tensor) -> Tensor:
        """The standardised state times `weight`, (state_inputs, K). It is fast where most inputs are zero."""
        state, _ = coding.split(codes, self.look_ahead)
        return centred_product(state, self.centre[: self.state_inputs], weight) * self.gain

    # Where it runs.

    def move_to(self, device: str | torch.device) -> Self:
        """As `to`, and also for the tensors that are plain attributes."""
        self.to(device)
        for module in self.modules():
            attributes = vars(module)
            attributes |= moved({name: each for name, each in attributes.items() if isinstance(each, Tensor)}, device)
            if isinstance(module, Network):
                attributes["device"] = torch.device(device)
                module.mask = module.mask.cpu()
        return self

    def placed(self, codes: Any) -> Any:
        """What `unpack` gave, on this network's device. The sparse kernels are for the processor alone."""
        if self.device.type != "cpu" and isinstance(codes, SparseCodes | coding.LookAheadCodes):
            codes = codes.float()
        return codes.to(self.device) if isinstance(codes, Tensor) else codes

    # What it reads, and how a replay keeps that. Several arrays can lie side by side in the codes.

    @classmethod
    def perception(cls, encoder: Encoder, view: View) -> Perception:
        return Perception(encoder, view)

    @classmethod
    def fit_coding(cls, fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensors:
        """What `encode` needs to know of a game, from its warm-up. `fitted` is what the perception fitted."""
        return coding.fit_coding(fitted, inputs, actions)

    @classmethod
    def code_count(cls, fitted: Tensors) -> int:
        return coding.code_count(fitted)

    @classmethod
    def encode(cls, fitted: Tensors, inputs: Tensor, actions: Tensor) -> Tensor:
        """float32 (N, inputs) and the (N,) actions that led to them -> int8 (N, codes)."""
        return coding.encode(fitted, inputs, actions)

    @classmethod
    def unpack(cls, fitted: Tensors, codes: Tensor) -> Any:
        """int8 (N, codes) -> what `forward` takes. Indexing that with a tensor must choose rows."""
        return coding.unpack(fitted, codes)

    # What suits it to one game, apart from the weights.

    def standardise(self, codes: Tensor) -> None:
        """Before training: centre and scale the inputs as a sample of them, int8 (N, inputs), suggests."""
        mean = torch.from_numpy(codes.numpy().mean(0, np.float32))  # torch would first copy them all as floats
        state, ahead = mean.split([self.state_inputs, self.inputs - self.state_inputs])
        ahead = ahead.view(coding.DIRECTIONS, self.look_ahead).mean(0)
        self.centre = torch.cat([state, ahead.repeat(coding.DIRECTIONS)]).to(self.device)
        norms = torch.cat([(rows - state).norm(dim=1) for rows in codes[:, : self.state_inputs].split(256)])
        self.gain = NORM / max(float(norms.mean()), NORM)

    def normalisation(self) -> Tensors:
        return {"centre": self.centre, "gain": torch.tensor(self.gain), "mask": self.mask}

    def normalise_as(self, normalisation: Tensors) -> None:
        self.centre = normalisation["centre"].float()
        self.gain = float(normalisation["gain"])
        self.mask = normalisation["mask"].float()
        self.suit_actions()
        self.move_to(self.device)

    def for_game(self, normalisation: Tensors) -> Self:
        """A network on these very weights, so that its gradients reach them, which reads another game."""
        twin = copy.deepcopy(self, {id(each): each for each in self.parameters()})
        twin.normalise_as(normalisation)
        return twin

    # Its stored form.

    def stored(self) -> Tensors:
        """All that is needed to play, in float32."""
        return dict(self.state_dict()) | self.normalisation()

    def load(self, policy: Tensors) -> None:
        """Take the weights of what `stored` gave, to play or to go on learning."""
        self.load_state_dict({name: policy[name] for name in self.state_dict()})
        self.normalise_as(policy | {"mask": self.mask})


@dataclass(frozen=True)
class NetworkKind:
    """A registered network, with its options and the device on which it learns and plays."""

    name: str
    cls: type[Network]
    options: Any = None
    device: str = "cpu"

    def make(self, fitted: Tensors, hidden: int, mask: Tensor, lesson: int = 0) -> Network:
        """On the processor, so that a seed gives the same first weights on any device."""
        return self.cls(
            self.cls.code_count(fitted), hidden, mask.float(), self.options, lesson, Coding.read(fitted).look_ahead
        )

    def tag(self) -> Tensors:
        return {NETWORK + self.name: torch.tensor(self.cls.version, dtype=torch.int16)}

    def check(self, policy: Tensors) -> None:
        Policy.read(policy).check_network(self.name, self.cls.version)

    def values(self, policy: Tensors, hidden: int) -> Values:
        """The forward pass of a stored policy. A subclass may have changed the layers, so it plays through torch."""
        self.check(policy)
        if fast_pass := vars(self.cls).get("fast_pass"):
            return fast_pass(as_arrays(policy))
        with torch.random.fork_rng(devices=[]):
            network = self.make(policy, hidden, policy["mask"], int(policy.get("lesson", 0)))
        network.load(policy)
        return TorchPass(network.move_to(self.device).eval(), policy)

    @property
    def is_portable(self) -> bool:
        """Whether it plays without torch, and can be sent to a worker."""
        return getattr(vars(self.cls).get("fast_pass"), "portable", False)

    def coder(self, fitted: Tensors) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The network's `encode`, on NumPy's arrays."""
        if self.is_portable:
            return Coder(fitted)
        return lambda inputs, last: self.cls.encode(fitted, torch.from_numpy(inputs), torch.from_numpy(last)).numpy()

    def values_of_codes(self, network: Network, fitted: Tensors) -> Callable[[np.ndarray], np.ndarray]:
        """The forward pass on NumPy's arrays. Unless it is portable, it reads the network's own weights."""
        if self.is_portable:
            return self.cls.fast_pass(copy.deepcopy(as_arrays(fitted | network.stored()))).of_codes
        return TorchPass(network, fitted).of_codes


@dataclass(frozen=True)
class TorchPass:
    network: Network
    fitted: Tensors

    @torch.no_grad()
    def __call__(self, inputs: np.ndarray, last: np.ndarray) -> np.ndarray:
        return self.of_codes(self.network.encode(self.fitted, torch.from_numpy(inputs), torch.from_numpy(last)).numpy())

    @torch.no_grad()
    def of_codes(self, codes: np.ndarray) -> np.ndarray:
        return self.network(self.network.unpack(self.fitted, torch.from_numpy(codes))).mean(1).numpy()
