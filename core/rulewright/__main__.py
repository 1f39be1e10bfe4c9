from rulewright_app.cli import main

main()
