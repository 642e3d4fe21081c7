"""The values that everything else makes and reads: nodes, trees and ensembles."""
