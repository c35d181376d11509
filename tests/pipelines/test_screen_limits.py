"""Each micrograph's ``use`` and reason."""

import math

import numpy as np
import pytest

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.picking.apply import ImagePicks
from picksort.pipelines.screen.limits import Limits, judge, reason_kinds
from picksort.pipelines.screen.records import Micrograph


def micrograph(fit=4.0, astigmatism=300, status="ok", masked=0.05, is_noise=False, **fields):
    ctf = {"defocus_u": 15000 + astigmatism, "defocus_v": 15000, "fit_resolution": fit, "status": status}
    scan = ImagePicks(np.empty((0, 2)), np.empty(0), 40, np.empty(0), masked=masked, is_noise=is_noise)
    usual = {"pixel_size": 1.1, "ice": 1.03, "picks": 200, "good": 150}
    return Micrograph(Ref("a.mrc"), "", ctf=ctf, scan=scan, **usual | fields)


def usual_ones(count=30, fit=4.0):
    draws = np.random.default_rng(0).normal(size=(count, 3))
    return [micrograph(fit * (1 + 0.1 * a), 300 + 90 * b, good=int(150 + 25 * c)) for a, b, c in draws]


BAD = {
    "failed CTF fit": micrograph(status="failed: no Thon rings were found", picks=0, good=0),
    "poor CTF fit": micrograph(fit=9),
    "astigmatism": micrograph(astigmatism=2500),
    "crystalline ice": micrograph(ice=1.4),
    "mostly masked": micrograph(masked=0.7),
    "empty": micrograph(is_noise=True, picks=60, good=40),
    "few particles kept": micrograph(good=12),
    "another pixel size": micrograph(pixel_size=2.2),
    "skipped": micrograph(fault="it is blank", pixel_size=math.nan),
}


def test_each_kind_of_bad_micrograph_gets_its_reason_and_the_rest_are_used():
    table, _ = judge([*usual_ones(), *BAD.values()], 1.1, Limits(), after="classes")
    assert table["use"].tolist() == [True] * 30 + [False] * len(BAD)
    assert reason_kinds(table["reason"]).tolist() == list(BAD)
    assert table["kept"].tolist() == [*table["good"][:30], *[0] * len(BAD)]


def test_limits_follow_the_data_and_the_user_overrules_them():
    def is_used(others, limits):
        return judge([*others, micrograph(fit=9)], 1.1, limits, after="classes")[0]["use"].iloc[-1]

    assert is_used(usual_ones(fit=8), Limits()) and not is_used(usual_ones(), Limits())
    assert is_used(usual_ones(), Limits(max_fit_resolution=10))
    assert not is_used(usual_ones(fit=8), Limits(max_fit_resolution=8.5))


def test_a_high_demand_does_not_make_full_micrographs_empty():
    table, _ = judge(usual_ones(3), 1.1, Limits(min_kept=1000), after="classes")
    assert reason_kinds(table["reason"]).tolist() == ["few particles kept"] * 3


def test_a_bad_majority_does_not_become_the_standard():
    poor = [micrograph(picks=40, good=8)] * 12
    assert judge([*usual_ones(8), *poor], 1.1, Limits(), after="classes")[0]["use"].sum() == 8
    assert not judge([micrograph(ice=2.5)] * 5, 1.1, Limits(), after="classes")[0]["use"].any()


@pytest.mark.parametrize("limits", [Limits(max_masked=50), Limits(min_kept=-1), Limits(max_ice=math.nan)])
def test_impossible_limits_are_refused(limits):
    with pytest.raises(PicksortError):
        limits.check()
