"""Every path that a GPU would take, on an imitation of one. `test_cuda.py` needs a real one."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dell_builtin.encoders.sprite_net.examples import SCREENS
from dellcli.agent.saved import assemble
from dellcli.agent.snapshot import snapshot
from dellcli.agent.weights import new_encoder
from dellcli.benchmark.estimate import _lesson_seconds
from dellcli.config import AgentFlags
from dellcli.dataset.folder import Dataset
from dellcli.dataset.record import record
from dellcli.envs.budget import StepBudget
from dellcli.envs.forks import play_forked
from dellcli.envs.installed import game_actions
from dellcli.envs.screen import to_frames
from dellcli.interfaces import EncoderTraining, LearnRequest, Lesson, StepwiseRequest, ignore
from dellcli.registry.components import configure_component, resolve_method
from dellcli.rl import LookAheadNetwork
from dellcli.training.config import configure_training

GPU = torch.device("cuda", 0)
GAME = "Galaxian"
ENVS = 2
STEPS = 16


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "imitates_gpu")


def tensors_in(*values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(*value)


def marked(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().imitates_gpu = True
    return result


def is_gpu(device):
    return str(device).startswith("cuda")


class ImitationGpu(TorchFunctionMode):
    """The processor does the work. A mark on a tensor's memory stands for the GPU, and what CUDA refuses is refused."""

    # They take tensors from either device, and their results lie where they were made.
    UNCHECKED = {"__set__", "_parse_to", "_has_compatible_shallow_copy_type", "backward", "copy_", "device"}

    def __init__(self):
        super().__init__()
        self.trained = set()  # the operations that have read a weight on the GPU, for its gradient

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = func.__name__
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in self.UNCHECKED:
            return func(*args, **kwargs)
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, *args, **kwargs)
        if name == "grad":
            gradients = zip(func(*args, **kwargs), args[1], strict=True)
            return tuple(marked(gradient) if on_gpu(weight) else gradient for gradient, weight in gradients)
        if (device := kwargs.get("device")) is not None:
            return self._moved("to", func(*args, **kwargs | {"device": "cpu"}), device)
        given = [args[0]] if name == "__deepcopy__" else [*tensors_in(*args, *kwargs.values())]
        if not any(map(on_gpu, given)):
            return func(*args, **kwargs)
        self._check(name, args, kwargs, given)
        if torch.is_grad_enabled() and any(each.requires_grad for each in given):
            self.trained.add(name)
        result = func(*args, **kwargs)
        return result if name == "__getitem__" and not on_gpu(args[0]) else marked(result)

    def _attribute(self, getter, tensor):
        value = getter(tensor)
        if not on_gpu(tensor):
            return value
        name = getattr(getter.__self__, "__name__", None)
        return {"device": GPU, "is_cuda": True}.get(name, marked(value))

    def _moved(self, name, tensor, *args, device=None, **kwargs):
        if name != "to":
            device = name
        elif args and isinstance(args[0], Tensor):
            device, args = "cuda" if on_gpu(args[0]) else "cpu", (args[0].dtype,)
        elif args and not isinstance(args[0], torch.dtype):
            device, args = args[0], args[1:]
        to_gpu = on_gpu(tensor) if device is None else is_gpu(device)
        result = tensor.to("cpu", *args, **kwargs | {"copy": kwargs.get("copy") or to_gpu != on_gpu(tensor)})
        return marked(result) if to_gpu else result

    def _check(self, name, args, kwargs, given):
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError("NumPy cannot read a tensor on the GPU.")
        if kwargs.get("generator") is not None:
            raise RuntimeError(f"{name} got the processor's generator for a tensor on the GPU.")
        if name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
            return  # an index may come from the processor
        if any(each.dim() and not on_gpu(each) for each in given):
            raise RuntimeError(f"{name} got tensors from two devices.")


@pytest.fixture
def gpu(monkeypatch):
    for module in ("networks.nature", "networks.cnn", "learners.end_to_end"):  # for speed
        monkeypatch.setattr(f"dell_builtin.{module}.FEATURES", 8)
    with ImitationGpu() as imitation:
        yield imitation


def test_the_imitation_refuses_what_cuda_would(gpu):
    here, there = torch.ones(2), torch.ones(2).to("cuda")
    assert (there[here.long()] * here.sum()).device == GPU and (there.cpu() + here).numpy().tolist() == [2, 2]
    for fault in (lambda: there + here, lambda: there[:1].numpy(), lambda: here[there.long()]):
        with pytest.raises((RuntimeError, TypeError), match="two devices|on the GPU"):
            fault()


class Student:
    """An agent with untrained parts, which is restored from its stored tensors after each lesson."""

    def __init__(self, method, settings=(), strategies=(), device="cuda", **parts):
        names = {"mapper": "nearest", "selector": "random"} if method not in ("e2e", "random") else {}
        self.config = resolve_method(method, names | parts, {"learner.envs": ENVS, **dict(settings)}, strategies)
        self.device = device
        self.frozen = {"mapper": {"threshold": torch.tensor(-99.0), "margin": torch.ones(())}}
        if self.config.encoder:
            self.frozen["encoder"] = new_encoder(self.config.encoder, 0, fetch=False).state_dict()
        self.agent = assemble(self.config, self.frozen, 0, device)

    def keep(self, agent):
        stored = snapshot(agent.tensors())
        self.agent = assemble(self.config, self.frozen, 0, self.device)
        self.agent.restore(stored)

    def environment(self, steps=STEPS):
        env = StepBudget(GAME, ENVS, full_screen=self.agent.full_screen)
        env.start(steps, 0, ignore)
        return closing(env)

    def learn(self, revise=None, steps=STEPS):
        with self.environment(steps) as env:
            self.frames = env.reset()[0]
            request = LearnRequest(env=env, budget=steps, seed=0, actions=game_actions(GAME))
            self.agent.learn(Lesson(request=request, opening=to_frames(self.frames), revise=revise, probe=self.play))
        self.keep(self.agent)

    def go_on(self):
        request = StepwiseRequest(budget=2 * STEPS, seed=0, actions=game_actions(GAME), envs=ENVS, task=0, spent=STEPS)
        lesson = self.agent.open_lesson(request)
        with self.environment() as env:
            lesson.run(env, STEPS)
        assert lesson.trainer.algorithm.updates
        self.keep(lesson.taught(to_frames(self.frames))[0])

    def play(self, actor=None):
        actor = actor or self.agent.actor(self.agent.identify(to_frames(self.frames)).task, 0)
        for step in range(3):
            assert set(actor(self.frames, np.full(ENVS, step == 0))) <= set(game_actions(GAME))
        if explain := self.agent.explain(0):
            explain(self.frames[0])
        return 0.0


TIMM = {"encoder.model": "test_resnet", "encoder.pretrained": False, "encoder.layer": 1}
REPLAY = {
    "sprites": {},
    "sprites, mlp": {"network": "mlp", "settings": {"learner.view": "change"}},
    "vae, ego": {"encoder": "resnet-vae"},
    "sprite-net, plain": {"encoder": "sprite-net", "settings": {"learner.view": "plain"}},
    "timm, ego": {"encoder": "timm", "settings": TIMM},
    "cnn": {"encoder": "random", "network": "cnn"},
}
SMALL = {"learner.replay_ratio": 1, "learner.hidden": 16}


@pytest.mark.parametrize("parts", REPLAY.values(), ids=list(REPLAY))
def test_a_lesson_is_begun_goes_on_and_is_played(gpu, parts):
    student = Student("sprite", **parts | {"settings": SMALL | parts.get("settings", {})})
    student.learn()
    student.go_on()
    student.play()
    assert student.agent.parts.encoder.device == GPU
    assert ("linear" in gpu.trained) == (parts.get("network") == "cnn")


DQN = {"learner.algorithm": "DQN", "learner.input": "embedding"}
OTHERS = {
    "cec": {"method": "cec", "settings": {"agent.transfer": True}},
    "ego": {"method": "ego"},
    "paper": {"method": "paper"},
    "random": {"method": "random"},
    "e2e": {"method": "e2e"},
    "sb3's DQN": {"method": "paper", "learner": "sb3", "settings": DQN},
    "sb3's A2C on frames": {"method": "e2e", "learner": "sb3", "settings": {"learner.algorithm": "A2C"}},
}


@pytest.mark.parametrize("parts", OTHERS.values(), ids=list(OTHERS))
def test_the_other_learners_train_on_the_gpu_and_play(gpu, parts, monkeypatch):
    for module in ("base_class", "buffers", "torch_layers"):  # or they would ask the driver, and use the processor
        monkeypatch.setattr(f"stable_baselines3.common.{module}.get_device", torch.device)
    student = Student(**parts)
    student.learn()
    student.learn()
    student.learn(revise=0)
    student.play()
    assert gpu.trained & {"linear", "matmul"}


RIVALS = {
    "finetune": {"strategies": ["ewc", "l2", "clear"], "settings": {"ewc.samples": 1, "clear.capacity": 32}},
    "progressive": {},
    "progress-compress": {"settings": {"agent.samples": 1}},
    "packnet": {},
    "redo": {"settings": {"redo.period": 1, "redo.shrink": 0.5}},
}


@pytest.mark.parametrize("method", RIVALS)
def test_a_rival_trains_its_cnn_on_the_gpu(gpu, method):
    parts = RIVALS[method] | {"settings": SMALL | RIVALS[method].get("settings", {})}
    student = Student(method, encoder="random", network="cnn", **parts)
    student.learn()
    student.go_on()
    student.play()
    assert "conv2d" in gpu.trained


def test_any_heavy_network_trains_on_the_gpu(gpu, monkeypatch):
    """This one has sparse codes, and tensors that are neither parameters nor buffers."""
    monkeypatch.setattr(LookAheadNetwork, "heavy", True)
    student = Student("sprite", SMALL)
    student.learn()
    student.go_on()
    student.play()
    assert "linear" in gpu.trained


@pytest.mark.parametrize("name", ["resnet-vae", "dynamics", "sprite-net"])
def test_an_encoder_is_pretrained_on_the_gpu(gpu, name, dataset, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    monkeypatch.setattr("dell_builtin.encoders.training.MEASURED_BATCHES", 1)
    encoder = new_encoder(configure_component("encoder", name, {"batch": 2}), 0, fetch=False).to(GPU)
    figures = encoder.pretrain(EncoderTraining(dataset=dataset, held_out=dataset, steps=1, seed=0))
    assert figures["held_out"]["total"] > 0 and "conv2d" in gpu.trained


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dellcli.dataset.record.play_forked", partial(play_forked, runs=len(SCREENS), steps=24))
        record(root, [GAME], 60, forks=True)
    return Dataset.open(root)


def test_auto_takes_a_gpu_for_the_cnn_and_the_estimate_counts_on_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    chosen, slow = (configure_training(AgentFlags(network="cnn", device=each)) for each in ("auto", "cpu"))
    assert chosen.device == "cuda" and _lesson_seconds(chosen, 1) < _lesson_seconds(slow, 1)
    assert configure_training(AgentFlags()).device == "cpu"
