"""What a run of the benchmark works on, and how often it repeats."""

import dataclasses

EXTRACTED_STEPS = 12  # of each video: its first 8 seconds


@dataclasses.dataclass(frozen=True)
class Workload:
    """Results are comparable, and so resumable, only where these agree."""

    tiny: bool = False
    comments: str = ""  # CSMV's annotations or a table; "": made up
    lengths: str = ""  # a CSV of video_id and steps; "": spread like I3D's
    videos: str = ""  # a folder to extract; "": no such row
    scored_comments: int = 768
    questions: int = 8
    question_batch: int = 4  # the paper's 64 would take two cores minutes a step


@dataclasses.dataclass(frozen=True)
class Options(Workload):
    repeats: int = 5
    slow_repeats: int = 1
    micro_batch: int = 0  # 0: whole batches on an accelerator, 4 comments on a CPU
    predicted_comments: int = 2_000
    predict_workdir: str = ""
    on_gpu: bool = False
    best_precision: str = "bfloat16"  # float32 on a CPU that has no bfloat16 instructions
    scratch: str = ""  # a folder that the jobs of one run share

    def workload(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Workload)}
