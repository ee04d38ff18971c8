"""The columns of one coding of a formula, as combinations of those of a fuller coding."""

import itertools

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.algebra import Product
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.contrasts import coding

_YES_ALONE = np.array([[0.0, 1.0]])  # the coding of a yes/no factor


def recoding_matrix(whole: Design, recoded: Design) -> Array:
    """M such that the slopes' columns of `recoded` are those of `whole`, times M."""
    assert isinstance(whole, FormulaDesign)
    assert isinstance(recoded, FormulaDesign)
    products = list(itertools.chain(*whole.terms.values()))
    starts = np.cumsum([0, *(len(whole.varying([product])) for product in products)])
    blocks = [np.zeros((len(whole.slopes), 0))]
    for part in itertools.chain(*recoded.terms.values()):
        at = next(i for i, product in enumerate(products) if _holds(whole, product, part))
        weights = _weights(whole, products[at], part)
        blocks.append(np.pad(weights.T, [(starts[at], starts[-1] - starts[at + 1]), (0, 0)]))
    return np.hstack(blocks)


def _holds(design: FormulaDesign, product: Product, part: Product) -> bool:
    """Whether the part is the product with some of its whole categories reduced or absent."""
    categories = {
        text
        for text, is_reduced in product
        if design.factors[text].spans_intercept and not is_reduced
    }
    others, others_of_part = ({f for f in p if f[0] not in categories} for p in (product, part))
    return others == others_of_part


def _weights(design: FormulaDesign, product: Product, part: Product) -> Array:
    """(the part's columns, the product's). The first factor varies fastest in both."""
    by_factor: list[Array] = []
    for text, is_reduced in product:
        factor = design.factors[text]
        width = len(factor.column_names(design.states, is_reduced))
        if (text, is_reduced) in part:
            by_factor.append(np.eye(width))
        elif (text, True) not in part:  # the levels sum to the margin without this factor
            by_factor.append(np.ones((1, width)))
        elif isinstance(factor, Category):
            by_factor.append(coding(factor.contrast, factor.base, tuple(design.states[text]))[0])
        else:
            by_factor.append(_YES_ALONE)
    weights: Array = np.ones((1, 1))
    for of_factor in by_factor:
        weights = np.kron(of_factor, weights)
    return weights
