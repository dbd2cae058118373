# Handrail's Slack app. docs/how-to/slack.md says how to install it.
display_information:
  name: Handrail
  description: Asks you before an agent acts.
features:
  app_home:
    home_tab_enabled: false
    messages_tab_enabled: true
    # People link their accounts by sending the bot a code.
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: Handrail
    always_online: true
oauth_config:
  scopes:
    bot:
      - chat:write
      - im:history
settings:
  event_subscriptions:
    bot_events:
      - message.im
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
