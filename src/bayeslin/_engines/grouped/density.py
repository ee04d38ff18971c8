"""The density of a grouped model's scales."""

from bayeslin._base.values import Array
from bayeslin._engines.grouped.covariance import Covariances
from bayeslin._engines.grouped.system import GroupedSystem
from bayeslin._engines.integrated.density import ScaleDensity
from bayeslin._priors.noise_sd import NoiseSd


class GroupedDensity(ScaleDensity):
    system: GroupedSystem
    covariances: Covariances
    no_peak = (
        "The groups' sds cannot be found, since the model fits the rows almost exactly. If "
        "the response is constant within each group, fit one row for each group, or give the "
        "noise sd (noise=0.5). If the groups only differ by vastly more than the noise, "
        "absorb them: y ~ x | g."
    )

    def __init__(self, system: GroupedSystem, noise: NoiseSd, *, is_free: bool = False) -> None:
        covariances = Covariances(system.layout, system.priors.groups, system.moments, is_free)
        super().__init__(system, covariances, noise)
        self.cost, self.is_subtracted = system.cost, len(system.layout.sizes) > 1

    def whitened(self, points: Array) -> tuple[Array, Array]:
        roots = self.covariances.roots(points)
        factor, half_log_V = self.system.whitened(roots)
        return factor, half_log_V - self.system.layout.overpaid(roots) / 2

    def forget(self) -> None:
        self.system.effects.forget()
