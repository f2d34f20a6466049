from lpsdsl.data.sources.memory import library_of as library_of
