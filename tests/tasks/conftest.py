from tests.wednesday import office  # noqa: F401
