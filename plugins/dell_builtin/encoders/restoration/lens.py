"""A running fit of how a capture shows a known background: its brightness, gamma, position, blur and noise."""

import numpy as np

from dell_builtin.encoders.restoration.filters import blurred, contrast, curvature, slope

# The terms. Each is a picture, and their weighted sum is the background as it is seen.
BLACK, GAIN, GAMMA, SHIFT_DOWN, SHIFT_ACROSS, BLUR_DOWN, BLUR_ACROSS = range(7)
USUAL = np.array([0, 1, 0, 0, 0, 0, 0.0])  # their weights, until a picture says otherwise
SPREAD = np.array([10, 0.07, 0.07, 0.3, 0.3, 0.05, 0.05])  # how far they usually lie from that
FURTHEST = 6  # times that. A fit that goes further has followed the game's own colours
DRIFT = np.array([0.2, 0.02, 0.002, 0.3, 0.3, 0.003, 0.003])  # and how far they may move from frame to frame
POINTS = 1200  # of the background, at which the fit is made
EDGE = 24  # the contrast from which a point is on an edge
OUTLIER = 4.0  # in a point's usual errors. Beyond that, a sprite covers it
SEARCH = (8, 4, 2, 1.5, 1, 1)  # the first fit starts with errors this many times as wide
SEARCH_EVERY = 16  # frames, between searches from the start,
SURE_AGREEMENT = 0.85  # while the agreement is under this
MOST_BLUR = 0.3
SHARPER = 0.05  # the difference in blur from which a picture is sharper than its chart
# Where sight ends. They were chosen on the pretraining games.
LEAST_AGREEMENT = 0.35
MOST_NOISE = 10.0


def shading_terms(levels: np.ndarray) -> list[np.ndarray]:
    """A gamma near 1 adds a multiple of the last of these to a level."""
    return [np.ones_like(levels), levels, levels * np.log(levels.clip(1) / 255)]


SHADING = np.stack(shading_terms(np.arange(256.0)), 1)


class Chart:
    """A background as a test chart. `reference`, float32 (H, W), shows it with `blur`, down and across."""

    def __init__(self, reference: np.ndarray, blur: np.ndarray, is_captured: bool) -> None:
        self.blur = blur
        self.is_captured = is_captured
        geometry = [change(reference, axis) for change in (slope, curvature) for axis in range(2)]
        self.terms = np.stack([*shading_terms(reference), *geometry]).astype(np.float32)
        contrasts = contrast(reference).ravel()
        # A small patch of a rare level says as much about the brightness as a wide sky does.
        kinds = reference.ravel().astype(int) // 8 * 2 + (contrasts > EDGE)
        turns = np.random.default_rng(0).random(len(kinds)) * np.bincount(kinds)[kinds] ** 0.7
        self.points = np.sort(np.argsort(turns)[:POINTS])
        self.design = self.terms.reshape(len(self.terms), -1)[:, self.points].astype(float)
        self.errors = 3 + 0.06 * contrasts[self.points]
        self.on_edge = contrasts[self.points] > EDGE
        self.plain = np.flatnonzero(contrasts[self.points] <= np.quantile(contrasts[self.points], 0.25))


class Lens:
    """For one environment."""

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.weights = USUAL
        self.noise = 0.0
        self.agreement = 0.0  # the share of the background's edges that are where they should be
        self.frames = 0
        self.softening: float | None = None if chart.is_captured else 0.0

    @property
    def shades(self) -> np.ndarray:
        """How each of the 256 levels looks."""
        return SHADING @ self.weights[:SHIFT_DOWN]

    @property
    def blur(self) -> tuple[float, float]:
        down, across = self.chart.blur + self.weights[BLUR_DOWN:] / self.weights[GAIN]
        return min(max(float(down), 0.0), MOST_BLUR), min(max(float(across), 0.0), MOST_BLUR)

    @property
    def trouble(self) -> str | None:
        """Why sprites cannot be made out in the latest picture, if they cannot."""
        if self.noise > MOST_NOISE:
            return "the picture is too noisy, or does not show the game's background"
        if self.agreement < LEAST_AGREEMENT:
            return "the picture does not line up with the game's background, or its brightness is far off"
        return None

    def follow(self, seen: np.ndarray) -> np.ndarray:
        """Fit to the next picture, float32 (H, W). Returns it as fitted.

        A picture that is sharper than a captured chart is first blurred to match, since sprites would look otherwise.
        """
        if self.softening is None:
            self._fit(seen)
            if self.trouble:
                return seen
            sharper = -float(self.weights[BLUR_DOWN:].mean() / self.weights[GAIN])
            self.softening = min(sharper, float(self.chart.blur.mean())) if sharper > SHARPER else 0.0
            self.frames = 0
        if self.softening:
            seen = blurred(seen, self.softening)
        self._fit(seen)
        return seen

    def _fit(self, seen: np.ndarray) -> None:
        values = seen.ravel()[self.chart.points]
        weights = self._refined(self.weights, values, 1, DRIFT) if self.frames else self._search(values)
        self.agreement = self._agreement(weights, values)
        if self.frames and self.frames % SEARCH_EVERY == 0 and self.agreement < SURE_AGREEMENT:
            weights = max(weights, self._search(values), key=lambda each: self._agreement(each, values))
            self.agreement = self._agreement(weights, values)
        plain = np.abs(values - weights @ self.chart.design)[self.chart.plain]
        self.noise = float(np.sort(plain)[2 * len(plain) // 3])  # two thirds of noise lie within its deviation
        if not self.trouble:  # a flash or another level must not spoil the fit
            self.weights = weights
        self.frames += 1

    def _search(self, values: np.ndarray) -> np.ndarray:
        weights = USUAL
        for width in SEARCH:
            weights = self._refined(weights, values, width, SPREAD)
        return weights

    def _refined(self, weights: np.ndarray, values: np.ndarray, width: float, freedom: np.ndarray) -> np.ndarray:
        """One step of least squares with Tukey's weights, held near `weights` and the usual ones."""
        design, errors = self.chart.design, self.chart.errors
        misses = values - weights @ design
        trust = (np.maximum(1 - (misses / (OUTLIER * width * errors)) ** 2, 0) / errors) ** 2
        weighted = design * trust
        stiffness = weighted @ design.T + np.diag(freedom**-2 + SPREAD**-2)
        return weights + np.linalg.solve(stiffness, weighted @ misses + (USUAL - weights) / SPREAD**2)

    def _agreement(self, weights: np.ndarray, values: np.ndarray) -> float:
        departures = (weights - USUAL) / SPREAD
        # A picture may be any amount sharper than usual.
        if departures.max() > FURTHEST or departures[:BLUR_DOWN].min() < -FURTHEST:
            return 0.0
        agrees = np.abs(values - weights @ self.chart.design) < OUTLIER * self.chart.errors * min(weights[GAIN], 1)
        judged = agrees[self.chart.on_edge] if self.chart.on_edge.any() else agrees
        return np.count_nonzero(judged) / len(judged)
