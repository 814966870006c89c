"""Multi-scale SSIM."""

from splatscore.metrics.metric import Metric, MetricInput, Score
from splatscore.model.errors import InputError


class MultiScaleSsim(Metric):
    runs_on_device = True
    # Five scales need more pixels than most regions have.
    scores_regions = False

    def score(self, pair: MetricInput) -> Score:
        from splatscore.metrics.multiscale import ms_ssim

        if pair.weights is not None and pair.protocol.ssim_mask != "ignored":
            raise InputError("MS-SSIM has no map for a mask to weight. Use mask=zeroed, or leave ms_ssim out.")
        return Score(ms_ssim(pair.render, pair.truth, pair.operations))


METRICS = [MultiScaleSsim("ms_ssim", label="MS-SSIM", higher_is_better=True, range=(0, 1), spellings=("msssim",))]
