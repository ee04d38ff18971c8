"""What every stage needs: errors, threads, progress and safe writing."""
