from lpsdsl.read_options import ReadOptions as ReadOptions
