"""With its logits on a GPU, the server reduces them there without being told to."""

import test_summaries


class OnDevice(test_summaries.Summaries):
    flags = (*test_summaries.Summaries.flags, "--n-gpu-layers", "1")
    reducing = ("--logits", "auto")
    # A device's arithmetic may depend on the batch.
    memory, tolerance = "device", 2e-2
