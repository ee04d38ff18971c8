"""A slow and exact posterior for any model whose parts combine. It uses nothing of bayeslin's.

The model is y = Dw + σe, with p(σ) ∝ 1/σ. Each term gives some of the columns D. Given its scales,
its coefficients are w = Tu, where each u is flat or standard normal. Given the noise's scales and
latent variables, a matrix W makes We standard normal. So all of u can be integrated out:

    log p(y | scales, latent) = log|W| − n log σ − ½ log|A| − ½ (zᵀz − bᵀA⁻¹b) + a constant,
    B = WDT/σ,    z = Wy/σ,    A = BᵀB + diag(u is not flat),    b = Bᵀz.

`sample` moves the scales by Metropolis steps on that density, and the latent variables by Gibbs
steps. `sandwich` takes the scales at its peak.

A new prior or term is a subclass of `Term`. A new correlation is a `Noise` that whitens, and a new
likelihood is a `Noise` with latent variables. Many independent chains run side by side, so scales,
σ and all that depends on them have the chains as their first axis.
"""
