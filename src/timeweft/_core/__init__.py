"""The one driver: check the series, make the axis, plan the columns, fill, wrap."""
