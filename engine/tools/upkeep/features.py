from engine.tools.upkeep import health, held, metrics, pruning

features = [health.feature, held.feature, metrics.feature, pruning.feature]
