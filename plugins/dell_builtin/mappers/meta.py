"""The paper's baseline mapper: first-order MAML (Finn et al., 2017), with a head for each number of tasks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dell_builtin.mappers.episodes import split
from dell_builtin.options import MetaOptions
from dellcli.interfaces import Json, Mapper, MapperTraining

MAX_TASKS = 32
HIDDEN = 128
EPISODES_PER_STEP = 4


class Meta(Mapper):
    slow_to_fit = True
    max_tasks = MAX_TASKS

    def __init__(self, options: MetaOptions, embedding_size: int) -> None:
        super().__init__(options, embedding_size)
        self.register_buffer("centre", torch.zeros(embedding_size))
        self.body = nn.Parameter(torch.randn(embedding_size, HIDDEN))
        self.heads = nn.ParameterList(torch.zeros(HIDDEN, ways) for ways in range(1, MAX_TASKS + 1))

    def _hidden(self, embeddings: Tensor, body: Tensor) -> Tensor:
        return F.layer_norm((F.normalize(embeddings - self.get_buffer("centre"), dim=-1) @ body).relu(), [HIDDEN])

    def adapt(self, support: Tensor) -> None:
        ways, shots, _ = support.shape
        labels = torch.arange(ways).repeat_interleave(shots)
        self.support = support
        self.adapted = [weight.detach().clone().requires_grad_() for weight in (self.body, self.heads[ways - 1])]
        with torch.enable_grad():
            for _ in range(self.options.inner_steps):
                loss = F.cross_entropy(self.scores(support.flatten(0, 1)), labels)
                for weight, gradient in zip(self.adapted, torch.autograd.grad(loss, self.adapted), strict=True):
                    weight.data -= self.options.inner_lr * gradient

    def scores(self, embeddings: Tensor) -> Tensor:
        body, head = self.adapted
        return self._hidden(embeddings, body) @ head

    def familiarity(self, embeddings: Tensor, task: int) -> Tensor:
        return (self._hidden(embeddings, self.body) @ self._hidden(self.support[task], self.body).T).amax(1) / HIDDEN

    def pretrain(self, request: MapperTraining) -> Json:
        classes = request.embeddings.flatten(0, 1)  # a turned game counts as another
        self.get_buffer("centre").copy_(request.embeddings[:, 0].mean((0, 1)))
        optimiser = torch.optim.Adam(self.parameters(), self.options.lr)
        losses = []
        for _ in range(request.steps):
            optimiser.zero_grad()
            for ways in torch.randint(2, min(MAX_TASKS, len(classes)) + 1, (EPISODES_PER_STEP,)).tolist():
                support, queries, labels = split(classes[torch.randperm(len(classes))[:ways]])
                self.adapt(support)
                loss = F.cross_entropy(self.scores(queries), labels)
                # First order: the gradient at the adapted weights stands for that at the initial ones.
                torch.autograd.backward([self.body, self.heads[ways - 1]], torch.autograd.grad(loss, self.adapted))
                losses.append(loss.item())
            optimiser.step()
            request.progress(1)
        return {"loss": float(torch.tensor(losses[-200:]).mean())}
