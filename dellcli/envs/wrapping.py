"""Putting a user's Atari environment under a `Joystick`. Each of its rules either goes with it or is refused."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from inspect import signature
from typing import Any

import gymnasium
from ale_py.env import AtariEnv
from ale_py.vector_env import AtariVectorEnv
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from dellcli.envs.joystick import CHECKERS, EpisodeRules, Joystick, bypassed, wrappers_of
from dellcli.errors import DellError

SHAPERS = (gymnasium.ObservationWrapper, wrappers.FrameStackObservation, wrappers.TimeAwareObservation)
# Round the result these would skip frames a second time. They go by name, since Stable-Baselines3 is optional.
SKIPPERS = ("AtariWrapper", "MaxAndSkipEnv", "RepeatAction")
OWN_STEP = "It has a `step` or a `reset` of its own, which belongs in a wrapper round the result."


def wrap(env: Any) -> Any:
    """One environment, or a vector of them. The game's mode, sticky actions and rendering stay in its emulator."""
    if isinstance(env, VectorEnv):
        return _wrap_vector(env)
    if not isinstance(getattr(env, "unwrapped", None), AtariEnv):
        raise DellError(f"`wrap` takes an Atari environment of gymnasium's, or a vector of them, and got {env!r}.")
    if not _acts_as(env.unwrapped, AtariEnv):
        raise bypassed(env.unwrapped, OWN_STEP)
    _refuse_unknown_wrappers(env)
    return Joystick(env.unwrapped, **asdict(_rules_of(env)))


def _acts_as(env: Any, *kinds: Any) -> bool:
    """A subclass that steps or resets in its own way may have any rules."""
    return any(isinstance(env, kind) and (type(env).step, type(env).reset) == (kind.step, kind.reset) for kind in kinds)


def _refuse_unknown_wrappers(env: gymnasium.Env) -> None:
    read = (Joystick, wrappers.TimeLimit, wrappers.AtariPreprocessing, wrappers.MaxAndSkipObservation)
    for wrapper in reversed(wrappers_of(env)):
        if type(wrapper).__name__ in SKIPPERS:
            raise bypassed(wrapper, "Leave it out, since `wrap` skips frames too. Other rules go round the result.")
        if isinstance(wrapper, wrappers.DelayObservation) or not _acts_as(wrapper, *read, *CHECKERS, *SHAPERS):
            raise bypassed(wrapper)


def _rules_of(env: Any) -> EpisodeRules:
    """Each wrapper counts the steps of the one inside it, which are `ticks` long."""
    skip = env.unwrapped._frameskip
    rules = EpisodeRules(random_skip=skip if isinstance(skip, tuple) else None)
    ticks = 1 if rules.random_skip else skip
    for wrapper in wrappers_of(env):
        match wrapper:
            case Joystick():
                rules = wrapper.rules
                ticks = rules.step_ticks
            case wrappers.TimeLimit():
                limit = wrapper._max_episode_steps * ticks
                rules = replace(rules, limit=min(limit, rules.limit or limit))
            case wrappers.MaxAndSkipObservation():
                ticks *= wrapper._skip
            case wrappers.AtariPreprocessing():
                rules = _with_preprocessing(rules, wrapper, ticks)
                ticks *= wrapper.frame_skip
    return rules


def _with_preprocessing(rules: EpisodeRules, wrapper: wrappers.AtariPreprocessing, ticks: int) -> EpisodeRules:
    rules = replace(rules, one_life=rules.one_life or wrapper.terminal_on_life_loss)
    if not wrapper.noop_max:
        return rules
    if rules.noops:
        raise bypassed(wrapper, "The episode already opens with no-ops, so give it noop_max=0.")
    noops = (ticks, (wrapper.noop_max + 1) * ticks, ticks)
    return replace(rules, noops=noops, limit=None, limit_with_opening=rules.limit)


def _wrap_vector(envs: VectorEnv) -> VectorEnv:
    if envs is not envs.unwrapped:
        raise bypassed(envs)
    if isinstance(envs, SyncVectorEnv | AsyncVectorEnv | AtariVectorEnv):
        if not _acts_as(envs, SyncVectorEnv, AsyncVectorEnv, AtariVectorEnv):
            raise bypassed(envs, OWN_STEP)
        if isinstance(envs, SyncVectorEnv):
            return _vector(envs, [partial(wrap, env) for env in envs.envs])
        if isinstance(envs, AsyncVectorEnv):
            for make in set(envs.env_fns) - {envs.env_fns[0]}:  # a refusal in a worker would only close its pipe
                _make_wrapped(make).close()
            return _vector(envs, [partial(_make_wrapped, make) for make in envs.env_fns])
        if envs.spec:
            return _vector(envs, [partial(_make_one_of, envs.spec)] * envs.num_envs)
    raise DellError(f"This {type(envs).__name__} does not say which game it plays. Make it with `make_vec`.")


def _vector(envs: Any, makers: list[Callable[[], gymnasium.Env]]) -> VectorEnv:
    """A vector to take the place of `envs`, which is closed unless its environments live on."""
    never_resets = envs.autoreset_mode == AutoresetMode.DISABLED
    settings: dict[str, Any] = {"autoreset_mode": AutoresetMode.DISABLED if never_resets else AutoresetMode.SAME_STEP}
    is_async = isinstance(envs, AsyncVectorEnv)
    if is_async:
        settings["context"] = envs.context
    rebuilt = (AsyncVectorEnv if is_async else SyncVectorEnv)(makers, **settings)
    spec, *others = rebuilt.get_attr("spec")
    if spec and all(other == spec for other in others):
        how = {
            "num_envs": len(makers),
            "vectorization_mode": "async" if is_async else "sync",
            "vector_kwargs": settings,
        }
        rebuilt.spec = replace(spec, kwargs=spec.kwargs | how)
    if not isinstance(envs, SyncVectorEnv):
        envs.close()
    return rebuilt


def _make_wrapped(make: Callable[[], gymnasium.Env]) -> gymnasium.Env:
    return wrap(make())


def _make_one_of(vector: EnvSpec) -> gymnasium.Env:
    """One environment under the rules of ale-py's own vector, which keeps its settings only in its spec."""
    given = vector.kwargs
    settings = {name: each.default for name, each in signature(AtariVectorEnv).parameters.items()} | given
    _refuse_vector_settings(given)
    kept = {name: settings[name] for name in ("game", "repeat_action_probability", "full_action_space")}
    env: Any = gymnasium.make(replace(vector, kwargs=kept)).unwrapped
    return Joystick(
        env,
        noops=(0, max(settings["noop_max"], 1), 1),
        fire=settings["use_fire_reset"] and "FIRE" in env.get_action_meanings(),
        limit=settings["max_num_frames_per_episode"],
        one_life=settings["episodic_life"],
    )


def _refuse_vector_settings(given: dict[str, Any]) -> None:
    """Rewards are the game's points, so the clipping that ale-py does unasked is left out."""
    if given.get("reward_clipping"):
        raise DellError("`wrap` cannot keep reward_clipping=True. Put gymnasium's ClipReward round the result.")
    if given.get("life_loss_info"):
        raise DellError("`wrap` cannot keep life_loss_info=True. Read `lives` in the info, or use episodic_life=True.")
    if given.get("batch_size", 0) not in (0, given.get("num_envs", 1)):
        raise DellError("`wrap` cannot keep a batch_size, since it steps all the environments together.")
