from contextlib import closing

import numpy as np
import pytest
import torch
from conftest import untrained

from dell_builtin.encoders.sprites.calibration import classes_of, fit_calibration, to_arrays
from dell_builtin.encoders.sprites.features import ACROSS, CROSSINGS, SOON, blank_memory, perceive
from dell_builtin.encoders.sprites.lookahead import MEASURES, MEETS_SOON, PER_SPRITE, WALLS
from dell_builtin.encoders.sprites.motion import fit_motion
from dell_builtin.encoders.sprites.segmentation import BOTTOM, LEFT, LEVEL, RIGHT, TOP, find_parts, match, merge
from dell_builtin.encoders.sprites.stream import SpriteStream
from dellcli.envs.console import Console
from dellcli.envs.installed import game_actions
from dellcli.rl import DIRECTIONS, STICK

NO_LEVELS = np.zeros(256, bool)


def screen(*boxes, ground=0):
    frame = np.full((210, 160), ground, np.uint8)
    for top, left, height, width, level in boxes:
        frame[top : top + height, left : left + width] = level
    return frame


def corners(boxes):
    return sorted(boxes[:, [TOP, BOTTOM, LEFT, RIGHT, LEVEL]].tolist())


def test_sprites_are_small_and_not_in_the_background():
    lamp, ship, stripes = (5, 5, 4, 4, 90), (100, 30, 8, 10, 50), [(20 + 2 * n, 70, 1, 1, 200) for n in range(4)]
    parts = find_parts(screen(lamp, ship, (108, 32, 2, 6, 70), *stripes), screen(lamp), NO_LEVELS, True)
    assert corners(parts) == [[20, 27, 70, 71, 200], [100, 108, 30, 40, 50], [108, 110, 32, 38, 70]]
    assert corners(merge(parts, 0, True, True)) == [[20, 27, 70, 71, 200], [100, 110, 30, 40, 50]]


def test_scenery_that_scrolls_or_changes_colour_is_no_sprite():
    frame = screen((0, 0, 210, 33, 120), (100, 60, 8, 10, 50), ground=77)
    assert corners(find_parts(frame, screen((0, 0, 210, 30, 110)), NO_LEVELS, True)) == [[100, 108, 60, 70, 50]]


def test_parts_that_touch_do_not_chain_into_one_huge_sprite():
    parts = find_parts(screen(*((50, 10 * n, 4, 10, 50 + n) for n in range(15))), screen(), NO_LEVELS, True)
    assert len(merge(parts.copy(), 0, True, False)) == 1 and len(merge(parts, 0, True, True)) == 4


def test_a_level_that_the_warm_up_never_saw_shares_no_class_with_a_common_one():
    classes = classes_of(np.bincount([146, 146, 172], minlength=256))
    assert classes[[146, 172]].tolist() == [0, 1] and set(np.delete(classes, [146, 172])) == set(range(2, 9))


def test_a_fast_bullet_is_not_taken_for_the_ship_beside_it():
    before, now = (
        find_parts(screen((50, 20, 8, 10, 50), (top, 33, 4, 1, 50)), screen(), NO_LEVELS, True) for top in (20, 52)
    )
    assert match(now, before).tolist() == [1, 0]


def played(obeys, recoloured=False):
    """A paddle at row 180 and a larger thing at row 40. Each follows its own stick, and only one stick is ours."""
    sticks = np.random.default_rng(0).integers(-1, 2, (2, 40, 4)).repeat(3, 1)
    columns = (70 + 3 * sticks.cumsum(1)).clip(0, 140)
    frames = [
        [
            screen(
                (180, columns[0, t, n], 4, 12, 60 if recoloured and t % 60 > 35 else 99),
                (40, columns[1, t, n], 9, 16, 99 + recoloured),
            )
            for n in range(4)
        ]
        for t in range(120)
    ]
    ours = sticks[0] if obeys else np.random.default_rng(1).integers(-1, 2, (40, 4)).repeat(3, 0)
    return fit_calibration(np.array(frames), np.stack([ours, 0 * ours], 2).astype(float))


def place(calibration, *frames):
    memory = blank_memory(1)
    features = [perceive(calibration, frame[None], np.array([n == 0]), memory, 0.0) for n, frame in enumerate(frames)]
    return memory.player[0].tolist(), features[-1][0]


def test_the_player_is_what_obeys_the_stick():
    assert place(played(obeys=True), screen((180, 10, 4, 12, 99), (40, 90, 9, 16, 99)))[0] == [182, 16]


def test_a_player_that_changes_colour_is_still_found():
    assert np.flatnonzero(played(obeys=True, recoloured=True).locator.levels).tolist() == [60, 99]


def test_where_nothing_obeys_the_view_is_centred_on_the_screen():
    assert place(played(obeys=False), screen((180, 10, 4, 12, 99)))[0] == [105, 80]


def test_a_ball_is_shown_where_and_when_it_will_reach_the_players_row():
    """Its centre falls 10 and drifts 4 a look. It is 50 above and 13 left, so in 5 looks it lands 7 to the right."""
    frames = [screen((180, 70, 4, 12, 99), (121 + 10 * n, 58 + 4 * n, 2, 2, 30)) for n in range(2)]
    crossings = place(played(obeys=True), *frames)[1][CROSSINGS:][: len(SOON) * len(ACROSS)]
    when, where = divmod(crossings.argmax(), len(ACROSS))
    assert (SOON[when], ACROSS[where], crossings.max()) == (5, 7, pytest.approx(1))


@pytest.mark.parametrize(
    ("wiring", "scrolls", "up", "right"),
    [
        ([[0, 0], [0, 3]], False, [0, 0], [0, 3]),
        ([[0, 0], [-8, 0]], False, [0, 0], [-8, 0]),
        ([[6, -3], [6, 3]], False, [-6, 3], [6, 3]),
        ([[0, 0], [0, 5]], True, [0, 0], [0, 5]),
    ],
    ids=["cannon", "upright paddle", "diagonals", "scrolling"],
)
def test_the_move_of_each_direction_is_learned(wiring, scrolls, up, right):
    """The game answers one step late."""
    stick = DIRECTIONS[np.random.default_rng(0).integers(5, size=(64, 16)).repeat(4, 0)][..., ::-1]
    moves = np.roll(stick, 1, 0) @ np.array(wiring)
    motion = fit_motion(moves.cumsum(0) * (not scrolls), -moves * scrolls, stick)
    assert motion.moves[1:3].tolist() == [up, right]


def test_the_look_ahead_says_which_direction_meets_a_falling_bomb():
    stream = SpriteStream(to_arrays(played(obeys=True)), looks_ahead=True)
    for step in range(2):
        frame = screen((180, 70, 4, 12, 99), (160 + 6 * step, 85, 3, 2, 30))
        ahead = stream(frame[None], np.array([step == 0]))[0, -9 * MEASURES :].reshape(9, -1)
    stay, _, right, left = ahead[:4, MEETS_SOON:WALLS:PER_SPRITE].max(1)
    assert right == 1 and left < stay < 0.5 and 0 <= ahead.min() <= ahead.max() <= 1


def test_the_locator_agrees_with_the_emulators_memory():
    """Byte 28 of SpaceInvaders holds the cannon's column (Anand et al., 2019)."""
    rng, frames, actions, truth = np.random.default_rng(0), [], [], []
    with closing(Console("SpaceInvaders", 0)) as console:
        while len(frames) < 400:
            action = rng.choice(game_actions("SpaceInvaders")) if len(frames) % 3 == 0 else actions[-1]
            console.step(action), console.step(action)
            frames.append(console.grey), actions.append(action), truth.append(int(console.env.ale.getRAM()[28]))
            if console.over:
                console.env.reset()
                console.over = False
    calibration, memory = (
        fit_calibration(np.array(frames[:300])[:, None], STICK[actions[:300]].numpy()[:, None]),
        blank_memory(1),
    )
    found = [
        (perceive(calibration, frame[None], np.array([n == 0]), memory, 0.0), memory.player[0, 1])[1]
        for n, frame in enumerate(frames[300:])
    ]
    assert np.ptp(truth[300:]) > 16 and np.mean(np.abs(np.subtract(found, truth[300:]) - 3) <= 4) > 0.9


def test_the_embedding_is_the_frozen_vaes():
    frames = torch.randint(256, (2, 84, 84), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    sprites, vae = (untrained(method=method).agent.parts.encoder for method in ("sprite", "ego"))
    assert torch.equal(sprites.embed(frames), vae.embed(frames))


def walked(parked=range(0), look_alike=False):
    """Frames and actions of a paddle that follows the stick. While it is `parked`, it rests far to the right."""
    actions = np.random.default_rng(0).choice([0, 3, 4], (80, 4)).repeat(3, 0)
    columns = 50 + 2 * STICK[actions].numpy()[..., 0].cumsum(0).astype(int)
    columns = np.abs(columns).clip(0, 100) + 20 * look_alike
    columns[parked] = 146
    others = [(180, 2, 4, 12, 99)] * look_alike
    frames = [[screen((180, column, 4, 12, 99), *others, ground=20) for column in row] for row in columns]
    return torch.from_numpy(np.array(frames)), torch.from_numpy(actions)


def test_a_calibration_is_kept_although_the_player_waits_somewhere_and_leaves_by_a_jump():
    encoder = untrained(method="sprite").agent.parts.encoder
    earlier = encoder.calibrate(*walked(), {})
    assert encoder.calibrate(*walked(parked=range(100, 130)), earlier) is earlier


def test_a_calibration_whose_track_rests_on_a_look_alike_is_replaced():
    encoder = untrained(method="sprite").agent.parts.encoder
    earlier = encoder.calibrate(*walked(), {}) | {"home": torch.tensor([182.0, 8.0])}
    assert encoder.calibrate(*walked(look_alike=True), earlier) is not earlier
