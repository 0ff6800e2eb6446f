"""The body and how it moves: kinematics, camera, fitting, the simulator and the learned dynamics."""
