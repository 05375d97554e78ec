"""The counts of a GPU's work, against a short program that is counted by hand."""

import pytest

from videotext.engine import compiling, gpus, kernels
from videotext.errors import RunError

PROGRAM = """HloModule made_up

%one_row (all: f16[7,4,8], i: s32[]) -> f16[4,8] {
  %all = f16[7,4,8]{2,1,0} parameter(0)
  %i = s32[] parameter(1)
  %row = f16[1,4,8]{2,1,0} dynamic-slice(%all, %i, %i, %i), dynamic_slice_sizes={1,4,8}
  ROOT %out = f16[4,8]{1,0} bitcast(%row)
}

%body (state: (s32[], f16[7,4,8], f16[8,2])) -> (s32[], f16[7,4,8], f16[8,2]) {
  %state = (s32[], f16[7,4,8]{2,1,0}, /*index=2*/f16[8,2]{1,0}) parameter(0)
  %n = s32[] get-tuple-element(%state), index=0
  %xs = f16[7,4,8]{2,1,0} get-tuple-element(%state), index=1
  %w = f16[8,2]{1,0} get-tuple-element(%state), index=2
  %x = f16[4,8]{1,0} fusion(%xs, %n), kind=kLoop, calls=%one_row
  %y = (f16[4,2]{1,0}, s8[4096]{0}) custom-call(%x, %w), custom_call_target="__cublas$gemm", \
backend_config={"lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["0"]}
  ROOT %next = (s32[], f16[7,4,8]{2,1,0}, f16[8,2]{1,0}) tuple(%n, %xs, %w)
}

%goes_on (same: (s32[], f16[7,4,8], f16[8,2])) -> pred[] {
  ROOT %yes = pred[] constant(true)
}

ENTRY %main (first: (s32[], f16[7,4,8], f16[8,2]), g: f32[10]) -> f32[10] {
  %first = (s32[], f16[7,4,8]{2,1,0}, f16[8,2]{1,0}) parameter(0)
  %g = f32[10]{0} parameter(1)
  %loop = (s32[], f16[7,4,8]{2,1,0}, f16[8,2]{1,0}) while(%first), condition=%goes_on, \
body=%body, backend_config={"known_trip_count":{"n":"7"}}
  %own = f32[10]{0} copy(%g)
  %sent = f32[10]{0} all-reduce-start(%own), to_apply=%add
  ROOT %sum = f32[10]{0} all-reduce-done(%sent)
}
"""


def test_a_loop_counts_for_each_trip_and_a_slice_for_what_it_reads():
    assert kernels.Program(PROGRAM).totals() == {
        "kernel_launches": 7 * 2 + 2,
        "flops_per_chip": 7 * 2 * 4 * 8 * 2,
        "bytes_moved": 7 * ((64 + 4 + 64) + (64 + 32 + 16)) + 80,
        "collective_bytes": 80,
    }


def test_the_estimate_adds_its_four_parts():
    work = {"kernel_launches": 250, "flops_per_chip": 250e9}
    work |= {"bytes_moved": 2.7e9, "collective_bytes": 0.6e9}
    assert gpus.CHIPS["v100"].seconds(work, "float16") == pytest.approx((1 + 2 + 3 + 4) / 1000)


def test_a_step_that_does_not_fit_a_gpu_fails_with_advice():
    report = {"topology": "t4:1", "train": {"fits": True}, "predict": {"fits": True}}
    compiling.check_fit(report)
    with pytest.raises(RunError, match=r"predict step does not fit on t4:1.*eval_batch_size"):
        compiling.check_fit(report | {"predict": {"fits": False}})
