from lpsdsl.api.model import Distribution as Distribution
