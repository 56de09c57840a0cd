"""The desktop application. It displays a `shapelearn.Study` and leaves all numerical work to the engine."""
