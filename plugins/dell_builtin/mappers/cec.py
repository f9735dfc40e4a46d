"""The continually evolved classifier of Zhang et al. (CVPR 2021), on frozen embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dell_builtin.mappers.episodes import split
from dell_builtin.options import CecOptions
from dellcli.interfaces import Json, Mapper, MapperTraining

WAYS = 15
TEMPERATURE = 16
SHRINKAGE = 1.0


class Cec(Mapper):
    def __init__(self, options: CecOptions, embedding_size: int) -> None:
        super().__init__(options, embedding_size)
        self.width = width = min(options.width, embedding_size)
        self.whiten = nn.Linear(embedding_size, width).requires_grad_(False)
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        nn.init.zeros_(self.output.weight)  # training starts from plain prototypes
        nn.init.zeros_(self.output.bias)

    def project(self, embeddings: Tensor) -> Tensor:
        return F.normalize(self.whiten(embeddings), dim=-1) * self.width**0.5

    def adapt(self, support: Tensor) -> None:
        """Attention among the prototypes is the same for every query, so it is done here, once."""
        self.support = self.project(support)
        self.prototypes = self.support.mean(1)
        self.asks, self.keys, self.values = self._heads(self.prototypes)
        attention = self.asks @ self.keys.T
        self.mass, self.mixed = attention.logsumexp(1), attention.softmax(1) @ self.values

    def _heads(self, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The output layer is folded into the values, as attention weights sum to one."""
        return self.query(nodes) / self.width**0.5, self.key(nodes), self.output(self.value(nodes))

    def scores(self, embeddings: Tensor) -> Tensor:
        """Self-attention over the prototypes and one query, for each query, in time linear in the tasks."""
        nodes = self.project(embeddings)
        asks, keys, values = self._heads(nodes)
        share = torch.sigmoid(keys @ self.asks.T - self.mass).unsqueeze(2)  # of a prototype's attention
        prototypes = self.norm(self.prototypes + torch.lerp(self.mixed, values[:, None], share))
        weights = torch.cat([asks @ self.keys.T, (asks * keys).sum(1, keepdim=True)], 1).softmax(1)
        queries = self.norm(nodes + weights[:, :-1] @ self.values + weights[:, -1:] * values)
        cosines = F.normalize(prototypes, dim=2) @ F.normalize(queries, dim=1).unsqueeze(2)
        return TEMPERATURE * cosines.squeeze(2)

    def familiarity(self, embeddings: Tensor, task: int) -> Tensor:
        return (self.project(embeddings) @ self.support[task].T).amax(1) / self.width

    def pretrain(self, request: MapperTraining) -> Json:
        """Pseudo-incremental training: some games are old classes, and their rotations are new ones."""
        games = request.embeddings
        self._fit_whitening(request)
        optimiser = torch.optim.Adam([p for p in self.parameters() if p.requires_grad], self.options.lr)
        losses = []
        for _ in range(request.steps):
            old = torch.randperm(len(games))[:WAYS]
            support, queries, labels = split(torch.cat([games[old, 0], games[old, torch.randint(1, 4, old.shape)]]))
            self.adapt(support)
            loss = F.cross_entropy(self.scores(queries), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
            request.progress(1)
        return {"loss": float(torch.tensor(losses[-50:]).mean())}

    @torch.no_grad()
    def _fit_whitening(self, request: MapperTraining) -> None:
        """Without it a few directions, mostly the background's shade, would decide every cosine."""
        games = request.embeddings
        flat = games.flatten(0, 2)
        variances, axes = torch.linalg.eigh(flat.T.cov().double())
        variances, axes = variances[-self.width :].clamp(min=0), axes[:, -self.width :]
        self.whiten.weight.copy_((axes / (variances + SHRINKAGE * variances.median() + 1e-8).sqrt()).T)
        self.whiten.bias.copy_(-self.whiten.weight @ games[:, 0].mean((0, 1)))
