import json
import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from conftest import BUDGET, ROOT

from dellcli import check_component
from dellcli.config import plural
from dellcli.registry.catalogue import Catalogue

BUILT_IN = [
    (kind, name) for kind, found in Catalogue().components.items() for name in found if found[name].package == "dellcli"
]

FAULTY = """
import gymnasium
import torch
from dellcli import DellError
from dellcli.interfaces import Game, GymnasiumEnvironment
from dellcli.rl import QNetwork, Strategy
from dell_builtin.encoders.vae import RandomEncoder
from dell_builtin.mappers.nearest import Nearest
from dell_builtin.selectors.reservoir import RandomSelector

class Misshapen(RandomEncoder):
    def embed(self, frames): return super().embed(frames).double()

class Noisy(RandomEncoder):
    def embed(self, frames): return super().embed(frames) + torch.rand(1)

class Drifting(RandomEncoder):
    def __init__(self, options):
        super().__init__(options)
        self.norm = torch.nn.BatchNorm2d(8)
    def features(self, frames): return self.norm.train()(super().features(frames))

class Unsaved(RandomEncoder):
    def __init__(self, options):
        super().__init__(options)
        self.gain = torch.rand(1)
    def embed(self, frames): return super().embed(frames) * self.gain

class Backwards(Nearest):
    def scores(self, embeddings): return -super().scores(embeddings)

class Unseeded(GymnasiumEnvironment):
    def games(self): return [Game(name="Noise")]
    def make_one(self, game):
        env = gymnasium.make("ale_py:ALE/Pong-v5", render_mode="rgb_array")
        return gymnasium.wrappers.TransformReward(env, lambda reward: float(torch.rand(())))

class Gated(QNetwork):
    gate = 1

class Gating(Strategy):
    def before_lesson(self, network):
        if network.gate: raise DellError("It found its gate.")

class Hoarding(RandomSelector):
    capacity = 10**9
"""


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_every_built_in_keeps_its_contract(kind, name):
    assert check_component(name, kind) == []


@pytest.mark.parametrize(
    ("kind", "target", "message"),
    [
        ("encoder", "Misshapen", "should give torch.float32"),
        ("encoder", "Noisy", "not deterministic"),
        ("encoder", "Drifting", "does not stay frozen"),
        ("encoder", "Unsaved", "saving and loading"),
        ("encoder", "Backwards", "not a subclass"),
        ("mapper", "Backwards", "confuses"),
        ("selector", "Hoarding", "memory grows"),
        ("environment", "Unseeded", "not deterministic"),
    ],
)
def test_check_says_what_is_wrong(dell, kind, target, message):
    Path("faulty.py").write_text(FAULTY)
    Path("registry.toml").write_text(f'[{kind}s]\nmine = "faulty:{target}"')
    result = dell.run("plugins", "check", "mine", "--registry", "registry.toml")
    assert result.exit_code == 1 and message in result.stdout


def test_check_says_that_a_method_is_no_component(dell):
    assert re.search("is a method.* the encoder 'sprites'", dell.refuses("plugins", "check", "sprite"))


def test_check_tries_a_strategy_on_the_network_that_it_needs(dell):
    def said(*flags):
        return dell.run("plugins", "check", "gating", *flags).stdout

    Path("faulty.py").write_text(FAULTY)
    parts = '[strategies]\ngating = "faulty:Gating"\n[networks]\ngated = "faulty:Gated"\n'
    Path("parts.toml").write_text(parts)
    Path("paired.toml").write_text(f'{parts}[methods.both]\nstrategies = ["gating"]\nnetwork = "gated"')
    assert re.search("on the network 'look-ahead'.* no attribute 'gate'.* --network", said("--registry", "parts.toml"))
    assert "found its gate" in said("--registry", "parts.toml", "--network", "gated")
    assert "found its gate" in said("--registry", "paired.toml")
    assert "Only a strategy" in dell.refuses("plugins", "check", "cec", "--network", "mlp")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[methods.mine]\nset.lerner.lr = 1", "Did you mean learner"),
        ('[mappers.mine]\ntarget = "a:B"\nsumary = ""', "sumary"),
    ],
)
def test_a_typo_in_a_registry_is_named(dell, text, message):
    Path("mine.toml").write_text(text)
    assert message in dell.refuses("plugins", "--registry", "mine.toml")


def test_a_users_registry_adds_methods_and_presets(dell):
    text = '[methods.mine]\nlearner = "ppo-e2e"\nset.learner.lr = 0.5\n[presets.brief]\nlearn_steps = 777\n'
    Path("mine.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    config = dell.json("bench", "--registry", "mine.toml", "--method", "mine", "--preset", "brief", "--dry-run")[
        "config"
    ]
    assert (config["learn_steps"], config["learner"]["options"]["lr"]) == (777, 0.5)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs commands in an environment of its own, which borrows this one's packages."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    for command, module in (("dell", "dellcli"), ("pytest", "pytest")):
        (home / "bin" / command).write_text(f'#!/bin/sh\nexec "{home}/bin/python" -m {module} "$@"')
        (home / "bin" / command).chmod(0o755)

    def run(script):
        path = {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "PIP_NO_BUILD_ISOLATION": "0"}  # pip reads 0 as "on"
        result = subprocess.run(["bash", "-ec", script], env=os.environ | path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run


@pytest.mark.slow
def test_the_tutorial_runs_as_written(shell):
    tutorial = (ROOT / "docs" / "plugins.md").read_text()
    result = shell(re.search(r"```sh\n(.*?)```", tutorial, re.DOTALL)[1])
    assert "my-mapper passes" in result.stdout and "mapper=my-mapper" in result.stdout
    assert "my-mapper" not in shell("dell plugins").stdout


@pytest.mark.parametrize(
    "kind", ["encoder", "selector", "learner", "network", "strategy", "detector", "agent", "environment"]
)
def test_a_new_plugin_keeps_its_contract(dell, kind):
    dell("plugins", "new", f"new-{kind}", "--kind", kind)
    module, name = f"dell_new_{kind}", f"New{kind.capitalize()}"
    entry = f'[{plural(kind)}.mine]\ntarget = "{module}.{kind}:{name}"\noptions = "{module}:{name}Options"'
    Path(f"new-{kind}/src/registry.toml").write_text(entry.rpartition("\n")[0] if kind == "environment" else entry)
    assert "passes" in dell("plugins", "check", "mine", "--registry", f"new-{kind}/src/registry.toml")
    assert "not empty" in dell.refuses("plugins", "new", f"new-{kind}", "--kind", kind)


def test_the_example_supplies_a_whole_agent(shell, spec):
    shell(f"dell plugins install '{ROOT}/plugins/example'")
    found = json.loads(
        shell(f"dell bench --method one-button --spec {spec} {' '.join(BUDGET)} --switch first --json").stdout
    )
    assert found["provenance"]["plugins"] == {"agent:one-button": "dell-example 0.1.0"} and found["metrics"]["LS"] == 2


@pytest.mark.slow
def test_the_example_runs_a_benchmark_on_minatar(shell):
    shell(f"dell plugins install '{ROOT}/plugins/example'")
    command = f"dell bench --spec '{ROOT}/plugins/example/minatar.yaml' --switch first --set learner.repeat=1"
    found = json.loads(shell(f"{command} --learn-steps 4000 --episodes 12 --threads 1 --out run --json").stdout)
    assert found["provenance"]["plugins"]["environment:minatar"] == "dell-example 0.1.0"
    assert found["metrics"]["identification_accuracy"] == 1 and "MinAtar-Breakout" in shell("dell report run").stdout
    assert all(game["final_score"] > 1.5 * game["min_reward"] for game in found["games"][1:])


@pytest.mark.slow
def test_the_tutorial_leads_to_a_tuned_method_a_comparison_figures_and_a_table(shell):
    tutorial = (ROOT / "docs" / "tutorial.md").read_text()
    for name, code in re.findall(r"`([\w.]+)`:\n\n```(?:python|toml)\n(.*?)```", tutorial, re.DOTALL):
        Path(name).write_text(code)
    Path("tuning").write_text("games: [Berzerk]")  # it takes the place of the built-in spec, whose four games are slow
    result = shell("".join(re.findall(r"```sh\n(.*?)```", tutorial, re.DOTALL)))
    assert "young passes" in result.stdout and re.search(r"young \(.*young.strength=0.1", result.stdout)
    assert re.search("“Ours” scores .* “EWC”", result.stdout)
    assert re.search(r"\\begin{tabular}.*Ours", Path("table.tex").read_text(), re.DOTALL)
    assert re.search(r"Forward.*transfer.*\nOurs[^&]*& 1 & [^&]*\d", Path("transfer.tex").read_text(), re.DOTALL)
    assert all(name in Path("figures/diagnostics.csv").read_text() for name in ("distance_from_birth", "dormant_share"))
    for figure in re.findall(r"`(figures/\w+\.pdf)`", tutorial):
        assert Path(figure).read_bytes().startswith(b"%PDF")


def test_an_editable_install_states_the_version_of_its_source(dell, shell):
    def raise_version(project):
        project.write_text(re.sub('(?m)^version = ".*"', 'version = "9.1"', project.read_text()))

    dell("plugins", "new", "raised", "--kind", "selector")
    shell("python -m pip install --no-deps -e raised")
    raise_version(Path("raised/pyproject.toml"))
    shutil.copytree(ROOT / "dellcli", "checkout/dellcli", ignore=shutil.ignore_patterns("weights"))
    shutil.copy(ROOT / "registry.toml", "checkout")
    raise_version(Path(shutil.copy(ROOT / "pyproject.toml", "checkout")))
    Path("checkout/say.py").write_text(
        "from dellcli.registry.components import configure_component\n"
        "from dellcli.registry.provenance import provenance\n"
        "said = provenance(configure_component('selector', name, {}) for name in ('raised', 'random'))\n"
        "print(said['packages']['dellcli'], *said['plugins'].values())"
    )
    assert shell("python checkout/say.py").stdout == "9.1 dell-raised 9.1 dellcli 9.1\n"


def test_faulty_plugins_are_named_and_harm_no_other(dell, shell):
    faults = {
        "crashes": ("import Entry", "import Nothing, Entry"),
        "misspelt": ("def dell_mappers", "def dell_maper"),
        "usurper": ('name="usurper"', 'name="cec"'),
    }
    for name, (old, new) in faults.items():
        dell("plugins", "new", name, "--kind", "mapper")
        path = Path(f"{name}/src/dell_{name}/__init__.py")
        path.write_text(path.read_text().replace(old, new))
    shell("python -m pip install ./crashes ./misspelt ./usurper")
    listing = json.loads(shell("dell plugins --json").stdout)
    assert [name for name in faults if any(f"dell-{name}" in line for line in listing["problems"])] == list(faults)
    owners = {each["name"]: each["package"] for each in listing["components"]}
    assert (owners["cec"], owners["dell-usurper:cec"]) == ("dellcli", "dell-usurper")


def test_only_plugin_packages_can_be_uninstalled(dell):
    assert "not an installed plugin" in dell.refuses("plugins", "uninstall", "torch", "--yes")
    assert "not an installed plugin" in dell.refuses("plugins", "uninstall", "cec", "--yes")
