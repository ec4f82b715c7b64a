"""The few asyncio building blocks that several layers share. They know nothing of runs."""
