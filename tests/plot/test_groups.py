"""Figures of grouped fits."""

import numpy as np
from matplotlib.figure import Figure

import bayeslin as bl
from support import close, grouped, omits_slopes, refused


def axes():
    return Figure().add_subplot()


def test_the_effects_stand_in_order_on_their_intervals():
    fit = bl.fit("y ~ x + (1 + x || g)", grouped())
    ax = bl.plot.group_effects(fit, "g", "x", level=0.8, ax=axes())
    expected = fit.group_effects("g", 0.8).query("term == 'x'").sort_values("mean")
    assert [label.get_text() for label in ax.get_yticklabels()] == expected["level"].tolist()
    close(ax.lines[-1].get_xdata(), expected["mean"])
    close(np.array(ax.collections[0].get_segments())[:, :, 0], expected[["lower", "upper"]])
    with refused("'z' does not vary by g"):
        bl.plot.group_effects(fit, term="z", ax=axes())


def test_many_levels_are_thinned():
    data = grouped(3000).assign(g=np.arange(3000) // 3)
    ax = bl.plot.group_effects(bl.fit("y ~ x + (1 | g)", data), ax=axes())
    assert len(ax.lines[-1].get_xdata()) == 500
    assert "500 of 1,000 levels" in ax.get_title("right")


@omits_slopes
def test_a_curve_is_drawn_in_an_average_group():
    data = grouped()
    fit = bl.fit("y ~ x + (1 | g)", data)
    ax = bl.plot.curve(fit, data, ax=axes())
    x, line = ax.lines[0].get_data()
    close(line, fit.coef[0] + fit.coef[1] * x)
    effects = fit.predict(data) - fit.predict(data, groups="none")
    close(np.asarray(ax.collections[-1].get_offsets())[:, 1], data.y - effects)
