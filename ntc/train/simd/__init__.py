"""What the numba kernels of trees and networks share."""
